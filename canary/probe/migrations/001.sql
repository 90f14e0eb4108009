CREATE TABLE sessions (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, description TEXT, status TEXT NOT NULL,
    rootCause TEXT, fix TEXT, createdAt TEXT NOT NULL, resolvedAt TEXT
);
CREATE TABLE hypotheses (
    id TEXT PRIMARY KEY, sessionId TEXT NOT NULL REFERENCES sessions, statement TEXT NOT NULL,
    prediction TEXT, status TEXT NOT NULL, createdAt TEXT NOT NULL
);
CREATE TABLE executions (
    id TEXT PRIMARY KEY, sessionId TEXT REFERENCES sessions, label TEXT, kind TEXT NOT NULL, what TEXT,
    status TEXT NOT NULL, exitCode INTEGER, note TEXT, owner TEXT, logCount INTEGER NOT NULL DEFAULT 0,
    createdAt TEXT NOT NULL, endedAt TEXT
);
CREATE TABLE evidence (
    hypothesisId TEXT NOT NULL REFERENCES hypotheses, status TEXT NOT NULL, text TEXT NOT NULL,
    executionIds TEXT NOT NULL, createdAt TEXT NOT NULL
);
CREATE TABLE logs (
    id INTEGER PRIMARY KEY, execution TEXT NOT NULL, atMs INTEGER NOT NULL, origin TEXT NOT NULL,
    level TEXT NOT NULL, message TEXT NOT NULL, data TEXT, source TEXT, hypothesisId TEXT
);
CREATE INDEX logs_of_execution ON logs (execution);
CREATE INDEX logs_by_level ON logs (execution, level);
CREATE INDEX logs_by_origin ON logs (execution, origin);
CREATE INDEX logs_by_hypothesis ON logs (execution, hypothesisId) WHERE hypothesisId IS NOT NULL;
