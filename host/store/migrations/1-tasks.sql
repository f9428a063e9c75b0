-- Records are the JSON forms of the model's types. Columns beside them exist to be searched.

CREATE TABLE tasks (
    key      INTEGER PRIMARY KEY,
    id       TEXT    NOT NULL UNIQUE,
    ended    INTEGER NOT NULL,
    summary  TEXT    NOT NULL,
    record   TEXT    NOT NULL
) STRICT;

CREATE INDEX unfinished_tasks ON tasks (key) WHERE NOT ended;

CREATE TABLE attempts (
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number   INTEGER NOT NULL,
    record   TEXT    NOT NULL,
    PRIMARY KEY (task, number)
) STRICT;

-- A row is a batch: events that were written together, as JSON Lines.
CREATE TABLE events (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    task     INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt  INTEGER NOT NULL,
    lines    TEXT    NOT NULL
) STRICT;

CREATE INDEX events_by_task ON events (task, position);
