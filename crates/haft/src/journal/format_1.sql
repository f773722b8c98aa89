-- Copies one workspace out of a journal of format 1, which is attached as `old`. The table
-- `chosen` has the workspace's number.

INSERT INTO calls (key, parent, id, caller, tool, arguments, decision, approval, outcome, message,
                   duration, certainty, is_stopped)
SELECT key, parent, id, caller, tool, arguments, decision, approval, outcome, message, duration,
       CASE WHEN watched AND outcome IS NULL THEN 3 ELSE min(watched, 2) END, watched = 3
FROM old.calls WHERE workspace IN chosen;

-- A change could be recorded after the one that it preceded, and an intent had a range of numbers.
CREATE TEMP TABLE renumbered AS
SELECT call, path, before, after, ignored, coalesce(
           (SELECT 2 * first FROM old.intents WHERE number BETWEEN first AND last),
           2 * precedes - 1,
           2 * number
       ) AS number
FROM old.changes WHERE call IN (SELECT key FROM main.calls);

INSERT OR IGNORE INTO changes SELECT call, number, path, before, after, 0 FROM renumbered;

UPDATE calls SET changed = last.number
FROM (SELECT call, max(number) AS number FROM renumbered WHERE NOT ignored GROUP BY call) AS last
WHERE key = last.call;

INSERT INTO intents SELECT 2 * first, call, session, 1 FROM old.intents WHERE workspace IN chosen;

INSERT INTO undos SELECT undo, target FROM old.undos WHERE undo IN (SELECT key FROM main.calls);

INSERT INTO contents SELECT hash, blob, size, used FROM old.contents WHERE hash IN (
    SELECT unhex(before ->> 'hash') FROM renumbered UNION SELECT unhex(after ->> 'hash') FROM renumbered
);
INSERT INTO blobs SELECT id, holes, bytes FROM old.blobs WHERE id IN (SELECT blob FROM main.contents);
