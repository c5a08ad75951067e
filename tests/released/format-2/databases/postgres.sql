CREATE TYPE mood AS ENUM ('low', 'high', 'unused');
CREATE DOMAIN score AS int CHECK (VALUE < 10);
CREATE TABLE people (id serial PRIMARY KEY, mood mood NOT NULL DEFAULT 'low', score score);
CREATE TABLE visits (person int NOT NULL REFERENCES people, cost int) PARTITION BY RANGE (cost);
CREATE TABLE cheap PARTITION OF visits FOR VALUES FROM (0) TO (5);
CREATE TABLE dear PARTITION OF visits FOR VALUES FROM (5) TO (99);
INSERT INTO people (mood, score) SELECT (ARRAY['low', 'high']::mood[])[1 + i % 2], i % 9 FROM generate_series(1, 60) i;
INSERT INTO visits SELECT 1 + i % 60, i % 11 FROM generate_series(1, 120) i;
