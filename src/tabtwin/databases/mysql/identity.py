"""The fingerprints of a MySQL or MariaDB database.

A server is known by its files, and also by the servers whose changes it has applied. So after a failover the new
primary is known as a follower of the old one, and the primary of a replica as the one that it follows.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pymysql

from tabtwin.constraints.dialects import LOCAL_ENGINES
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.connection import Marks
from tabtwin.fingerprints import fingerprint

if TYPE_CHECKING:
    from tabtwin.databases.mysql.connection import Mysql

TABLES = "SELECT lower(table_schema), table_name, create_time, engine FROM information_schema.tables WHERE engine <> ''"
VIEWS = "SELECT lower(table_schema), lower(table_name), view_definition FROM information_schema.views"
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
MARKED_TABLES = 3
ANY = "*"


class MysqlIdentity:
    def __init__(self, server: "Mysql") -> None:
        self._server = server
        own = server.variables
        [(self._database,)] = server.rows("SELECT lower(database())")
        self._files = own["hostname"], own["datadir"]
        self._own = own.get("server_uuid") or own["server_id"]
        self._is_read_only = own["read_only"] != "OFF"
        followed = {
            *re.findall(UUID, own.get("gtid_executed", "")),
            *re.findall(r"-(\d+)-", own.get("gtid_slave_pos", "")),
        }
        self._followed = sorted((followed | self._named_by_status()) - {self._own, "0", "", None})

    def _named_by_status(self) -> set[str]:
        """Its cluster, and the primary of a replica if this user may ask."""
        server = self._server
        found = {value for _, value in server.rows("SHOW GLOBAL STATUS LIKE 'wsrep_cluster_state_uuid'")}
        try:
            with server.driver.cursor(pymysql.cursors.DictCursor) as cursor:
                cursor.execute("SHOW ALL SLAVES STATUS" if server.is_mariadb else "SHOW REPLICA STATUS")
                found |= {row.get("Source_UUID", row.get("Master_Server_Id")) for row in cursor.fetchall()}
        except pymysql.MySQLError as error:
            if not server.is_refusal(error):
                raise
        return found

    def _tables(self, database: str) -> list[tuple[str, str, str, str]]:
        return sorted(self._server.rows(f"{TABLES} AND lower(table_schema) = %s AND create_time IS NOT NULL", database))

    def _as_files(self, database: str) -> list[str]:
        """What moves with its files, and so is shared with a copy of those."""
        uuid = self._server.variables.get("server_uuid")
        made = [fingerprint(*row[:3]) for row in self._tables(database)]
        return [fingerprint("server", uuid, database)] * bool(uuid) + made

    def _reached(self, queries: Sequence[str]) -> set[str]:
        """The databases that these may read, by way of views too."""
        views = self._server.rows(VIEWS) if queries else []
        schemas = {name.lower() for (name,) in self._server.rows("SHOW DATABASES")} if queries else set()
        names = {self._database}
        texts = list(queries)
        while texts:
            names |= {token.value.lower() for text in texts for token in Sql.of(text, "mysql")}
            found = [view for view in views if names >= set(view[:2])]
            views = [view for view in views if view not in found]
            texts = [text or ANY for _, _, text in found]
            if ANY in texts:  # this user may not see what the view reads
                schemas.add(ANY)
        return {self._database} | (names & schemas)

    def of_source(self, queries: Sequence[str]) -> list[str]:
        marks = [self._server.address_mark(), fingerprint(*self._files, self._database)]
        for database in sorted(self._reached(queries)):
            marks += [fingerprint("reached", *self._files, database), fingerprint("leads", self._own, database)]
            marks += self._as_files(database)[: MARKED_TABLES + 1]
            marks += [fingerprint("followed", one, database) for one in self._followed or [ANY] * self._is_read_only]
            if any(not re.fullmatch(LOCAL_ENGINES, row[3]) for row in self._tables(database)):
                marks.append(fingerprint("anywhere"))
        return marks

    def of_target(self) -> Marks:
        variables = self._server.variables
        hostname, folder = self._files
        leaders = [self._own, *self._followed, *[ANY] * (variables["log_bin"] == "ON")]
        possible = [self._server.address_mark(), fingerprint("anywhere"), *self._as_files(self._database)]
        for database in (self._database, ANY):
            possible.append(fingerprint("reached", *self._files, database))
            possible += [fingerprint("leads", one, database) for one in self._followed]
            possible += [fingerprint("followed", one, database) for one in leaders]
        # The second is the one that models of release 0.1 hold.
        certain = [
            fingerprint(*self._files, self._database),
            fingerprint(hostname, variables["port"], folder, self._database),
        ]
        return Marks(certain, possible)

    def ruled_out(self) -> list[str]:
        return (
            []
            if self._is_read_only
            else [*self._as_files(self._database), fingerprint("leads", self._own, self._database)]
        )
