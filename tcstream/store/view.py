"""A process's copy of the switches and teams."""

from sqlalchemy import Connection

from tcstream.store import switches, teams


class View:
    def __init__(self, connection: Connection) -> None:
        self.switches = switches.read(connection)
        self.roster = teams.roster(connection)

    def refresh(self, connection: Connection) -> None:
        current = switches.read(connection)
        if current.teams != self.switches.teams:
            self.roster = teams.roster(connection)
        self.switches = current
