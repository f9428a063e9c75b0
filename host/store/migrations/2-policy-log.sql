-- A row is a batch of `PolicyLogEntry`, as JSON Lines.
CREATE TABLE policy_log (
    position INTEGER PRIMARY KEY,
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt  INTEGER NOT NULL,
    lines    TEXT    NOT NULL
) STRICT;

CREATE INDEX policy_log_by_task ON policy_log (task, position);

-- Version 1 has the following only as the text of a note, an error or a notice.

UPDATE attempts SET record = json_set(
    record,
    '$.reverted', iif(instr(record ->> '$.notes', '"these changes have been reverted"'), 'full', 'partial'),
    '$.notes', json((
        SELECT json_group_array(value) FROM json_each(record, '$.notes')
        WHERE value NOT IN ('these changes have been reverted', 'some of these changes have been reverted'))))
WHERE instr(record, 'these changes have been reverted"') AND EXISTS (
    SELECT 1 FROM json_each(record, '$.notes')
    WHERE value IN ('these changes have been reverted', 'some of these changes have been reverted'));

WITH variables (name, variable) AS (VALUES
    ('its provider table was', 'ZCODE_BUILTIN_PROVIDER_CONFIG_FILE'),
    ('its provider directory was', 'ZCODE_HOME'),
    ('its provider file was', 'ZCODE_PERSONAL_PROVIDER_CONFIG_FILE'))
UPDATE attempts SET record = json_set(record, '$.error.missing_variable', variable) FROM variables
WHERE instr(record, name) AND record ->> '$.error.code' = 'not_installed'
    AND instr(record ->> '$.error.message', name);

UPDATE events SET lines = replace(
    replace(lines, '"message":"the session is listed in ZCode Desktop"',
        '"kind":"desktop_task_registered","message":"the session is listed in ZCode Desktop"'),
    '"message":"ZCode Desktop''s task index was not updated',
    '"kind":"desktop_task_index_warning","message":"ZCode Desktop''s task index was not updated')
WHERE instr(lines, 'ZCode Desktop');

-- Version 1 keeps this flag of a queued attempt in its task's spec.
UPDATE attempts SET record = json_set(record, '$.requires_resume', json('true'))
WHERE task IN (SELECT key FROM tasks WHERE NOT ended AND record ->> '$.spec.needs_session')
    AND record ->> '$.status' = 'queued';
