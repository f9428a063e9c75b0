-- A worktree that version 1 had planned, and not yet created, becomes a private workspace.
UPDATE tasks SET record = json_set(
    record,
    '$.worktree', json('null'),
    '$.isolation', json_object(
        'storage', record ->> '$.worktree.own_root',
        'subdirectory', substr(record ->> '$.worktree.directory', length(record ->> '$.worktree.own_root') + 2),
        'is_held', json('true')))
WHERE summary ->> '$.worktree' = 'planned';

UPDATE tasks SET summary = json_set(summary, '$.workspace_state', CASE
    WHEN summary ->> '$.worktree' = 'discarded' THEN 'discarded'
    WHEN summary ->> '$.changed_files' = 0 THEN 'unchanged'
    WHEN summary ->> '$.worktree' = 'open' THEN 'pending'
    WHEN EXISTS (SELECT 1 FROM attempts WHERE task = key AND number = summary ->> '$.attempt'
        AND attempts.record ->> '$.reverted' = 'full') THEN 'reverted'
    ELSE 'applied' END)
WHERE ended;

CREATE INDEX tasks_in_transfer ON tasks (key) WHERE record ->> '$.journal.planned' IS NOT NULL;
