"""Runs one service: `service.py NAME --config-file FILE`.

All parts of a service share a process, since their messages travel in memory. Each function
imports its own service, as they patch Python in ways that do not mix.
"""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any


def glance() -> None:
    from glance.cmd import api

    api.main()


def neutron() -> None:
    """SQLite fails the second of two writers, so requests take turns."""
    from neutron.cmd.eventlet import server
    from neutron.common import config

    load, turn = config.load_paste_app, threading.Lock()

    def load_in_turns(name: str) -> Callable[..., object]:
        application = load(name)

        def answer(*request: object) -> object:
            with turn:
                return application(*request)

        return answer

    config.load_paste_app = load_in_turns
    server.main()


def nova() -> None:
    import nova.monkey_patch  # noqa: F401
    from nova import config, objects, service
    from oslo_log import log

    config.parse_args(sys.argv)
    log.setup(config.CONF, "nova")
    objects.register_all()
    for part in ("conductor", "scheduler", "compute"):
        service.Service.create(binary=f"nova-{part}", topic=part).start()
    api = service.WSGIService("osapi_compute")
    api.start()
    api.wait()


def cinder() -> None:
    import eventlet

    eventlet.monkey_patch()
    from cinder import objects

    objects.register_all()
    from cinder import rpc, service
    from cinder.cmd.volume import CONF
    from oslo_log import log

    CONF(sys.argv[1:], project="cinder")
    log.setup(CONF, "cinder")
    rpc.init(CONF)
    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(
        binary="cinder-volume",
        host=f"{CONF.host}@empty",
        service_name="empty",
        coordination=True,
    ).start()
    service.WSGIService("osapi_volume").start()
    eventlet.Event().wait()


def octavia() -> None:
    """The API with its amphora provider. No worker builds amphorae: pending work is just marked done."""
    from wsgiref.simple_server import make_server

    from octavia.api.app import setup_app
    from octavia.api.drivers.driver_agent.driver_updater import DriverUpdater
    from octavia.db import api, base_models, models
    from oslo_config.cfg import CONF
    from oslo_db.sqlalchemy.session import EngineFacade

    application = setup_app(argv=sys.argv)
    # Its migrations do not run on SQLite, and only they fill the tables that foreign keys point to.
    api._FACADE = EngineFacade.from_config(CONF, sqlite_fk=False)
    base_models.BASE.metadata.create_all(api.get_engine())

    def parts(balancer: Any) -> dict[str, list[Any]]:
        return {
            "loadbalancers": [balancer],
            "listeners": balancer.listeners,
            "pools": balancer.pools,
            "members": [member for pool in balancer.pools for member in pool.members],
            "healthmonitors": [
                pool.health_monitor for pool in balancer.pools if pool.health_monitor
            ],
        }

    def finish(balancer: Any) -> None:
        def status(part: Any) -> dict[str, str]:
            is_leaving = "PENDING_DELETE" in (
                part.provisioning_status,
                balancer.provisioning_status,
            )
            return {
                "id": part.id,
                "provisioning_status": "DELETED" if is_leaving else "ACTIVE",
            }

        statuses = {
            kind: [status(part) for part in found]
            for kind, found in parts(balancer).items()
        }
        print(DriverUpdater().update_loadbalancer_status(statuses), flush=True)

    server = make_server("127.0.0.1", 9876, application)
    server.socket.listen(128)
    server.timeout, last = 0.5, 0.0
    while True:
        server.handle_request()
        # Clients must meet the pending states, in which a load balancer refuses changes.
        if time.monotonic() - last > 1:
            is_pending = models.LoadBalancer.provisioning_status.startswith("PENDING")
            with api.get_session() as session:
                for balancer in (
                    session.query(models.LoadBalancer).filter(is_pending).all()
                ):
                    finish(balancer)
            last = time.monotonic()


if __name__ == "__main__":
    services = {run.__name__: run for run in (glance, neutron, nova, cinder, octavia)}
    services[sys.argv.pop(1)]()
