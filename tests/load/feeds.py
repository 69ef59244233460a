"""Short ways to tell a feed's story."""

import hashlib
from contextlib import closing

from loadbay.hooks.connections import AirflowConnections
from loadbay.load.dismiss import dismiss
from loadbay.load.ledger import Ledger
from loadbay.load.plan import Run
from loadbay.load.run import open_destination

DATED = {"file_pattern": "*_{date:%Y%m%d}.csv"}
SUMMED = {"file_pattern": "c_{date:%Y%m%d}_{md5}.csv"}


def rows(*pairs):
    return "id,v\n" + "".join(f"{id_},{value}\n" for id_, value in pairs)


def scheduled(run_id, attempt=1, cleared=False):
    return Run(f"dag/{run_id}/load/-1", attempt, cleared, f"dag/{run_id}/load/")


def put_summed(bay, date, text):
    return bay.put(f"c_{date}_{hashlib.md5(text.encode()).hexdigest()}.csv", text)


def give_up(bay, name):
    with closing(open_destination(bay.db.url, AirflowConnections())) as db:
        dismiss(db, Ledger(db, "loadbay_ledger"), name)
