"""The fingerprints of a PostgreSQL database.

A server, its replicas and all their copies share one system identifier. A promotion starts a new timeline, so a server
that was started from a base backup and is still on the backup's timeline has taken nobody's place: it is a copy.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tabtwin.databases.connection import Marks
from tabtwin.fingerprints import fingerprint

if TYPE_CHECKING:
    from tabtwin.databases.postgres.connection import Postgres

DATABASE = "(SELECT oid FROM pg_database WHERE datname = current_database())"
MAY_CALL = "SELECT bool_and(has_function_privilege(f, 'EXECUTE')) FROM unnest(%s::text[]) f"
LINEAGE = f"SELECT system_identifier, timeline_id, {DATABASE} FROM pg_control_system(), pg_control_checkpoint()"
# A promotion reaches the control file only with the next checkpoint, but the name of the log's file at once.
TIMELINE = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8) WHERE NOT pg_is_in_recovery()"
BACKUP_LABEL = "SELECT pg_read_file('backup_label.old', 0, 9999, true)"
SUBSCRIBED = f"SELECT unnest(subpublications) FROM pg_subscription WHERE subdbid = {DATABASE}"
PUBLISHED = """
SELECT pubname::text FROM pg_publication
WHERE EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database())"""
REACHED = """
SELECT coalesce((SELECT option_value FROM pg_options_to_table(srvoptions) WHERE option_name = 'dbname'), '')
FROM pg_foreign_server WHERE %s OR oid IN (SELECT ftserver FROM pg_foreign_table JOIN pg_inherits ON inhrelid = ftrelid)
UNION SELECT '' FROM pg_extension WHERE %s AND extname = 'dblink'"""


class PostgresIdentity:
    def __init__(self, server: "Postgres") -> None:
        self._server = server
        self._running = fingerprint(tuple(server.rows(f"SELECT pg_postmaster_start_time()::text, {DATABASE}")[0]))
        self._address = server.address_mark()
        [(self._name, self._is_replica)] = server.rows("SELECT current_database()::text, pg_is_in_recovery()")
        self._timelines: list[str] = []
        self._of_replica: list[str] = []
        self._as_copy: list[str] = []
        if self._may_call("pg_control_system()", "pg_control_checkpoint()"):
            [(system, timeline, database)] = server.rows(LINEAGE)
            self._timelines = [fingerprint(system, number, database) for number in range(1, timeline + 1)]
            self._of_replica = [fingerprint("replica", system, database)]
            self._as_copy = [fingerprint("copy", system, database, label) for label in self._unpromoted_backup()]

    def _may_call(self, *functions: str) -> bool:
        return bool(self._server.rows(MAY_CALL, list(functions))[0][0])

    def _unpromoted_backup(self) -> list[str]:
        if self._is_replica or not self._may_call("pg_read_file(text, bigint, bigint, boolean)"):
            return []
        [(label,)] = self._server.rows(BACKUP_LABEL)
        [(timeline,)] = self._server.rows(TIMELINE)
        return [label] if re.search(rf"(?m)^START TIMELINE: {int(timeline, 16)}$", label or "") else []

    def of_source(self, queries: Sequence[str]) -> list[str]:
        """A foreign server is known by its database's name, or by nothing, and a publisher by its publication."""
        reached = [fingerprint("foreign", name) for (name,) in self._server.rows(REACHED, bool(queries), bool(queries))]
        reached += [fingerprint("publication", name) for (name,) in self._server.rows(SUBSCRIBED)]
        own = [self._running, self._address, *self._timelines[:1], *self._as_copy]
        return own + self._of_replica * bool(self._is_replica) + reached

    def of_target(self) -> Marks:
        related = self._as_copy or [self._address, *self._timelines]
        reached = [fingerprint("foreign", name) for name in (self._name, "")]
        reached += [fingerprint("publication", name) for (name,) in self._server.rows(PUBLISHED)]
        return Marks([self._running], [*related, *self._of_replica, *reached])

    def ruled_out(self) -> list[str]:
        return [] if self._is_replica else [*self._timelines, *self._as_copy]
