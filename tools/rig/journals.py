import json
import sqlite3
from contextlib import closing

from osard.storage.journal import Delivery, Journal


def fill_journal(path, count, first_time, every_seconds, label, details):
    """Events of 3 s each, in one statement: adding half a million one by one takes minutes."""
    journal = Journal(path)
    list(journal.unfinished())  # makes the table
    journal.close()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "WITH RECURSIVE each(k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM each LIMIT ?) "
            "INSERT INTO events (id, time, source, label, confidence, level_dbfs, details, "
            "duration, delivery, running, boot, uptime) "
            "SELECT printf('%016x', k), ? + k * ?, 'hall', ?, 0.9, -30, ?, 3, ?, 0, '', 0 FROM each",
            (count, first_time, every_seconds, label, json.dumps(details), Delivery.DELIVERED),
        )
