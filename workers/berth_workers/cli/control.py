"""`berth status`, `berth pause` and `berth resume`."""

from typing import TYPE_CHECKING, Annotated

import typer

from berth.errors import InputError
from berth_workers.cli import role_options as o
from berth_workers.cli import terminal
from berth_workers.cli.options import Format, Kubeconfig, Output, Redis

if TYPE_CHECKING:
    from berth_workers.bus.messages import Member
    from berth_workers.bus.status import Status
    from berth_workers.settings import Settings


def pause(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    installation: o.Installation = None,
    namespace: o.Namespace = None,
) -> None:
    """Stop placing and preempting pods, until `berth resume`. Binds that were already sent still land.

    The switch is kept in the cluster, so it survives restarts and the loss of Redis.
    """
    _switch(o.settings_from(locals()), paused=True)


def resume(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    installation: o.Installation = None,
    namespace: o.Namespace = None,
) -> None:
    """Let a paused scheduler place pods again."""
    _switch(o.settings_from(locals()), paused=False)


def _switch(settings: "Settings", paused: bool) -> None:
    if settings.shadow:
        raise InputError("BERTH_SHADOW is set, and a shadow places no pods: there is nothing to pause or resume")
    import asyncio

    from berth_workers.queue_owner.remote import switch

    has_run = asyncio.run(switch(settings, paused))
    name = f"{settings.namespace}/{settings.installation}"
    terminal.say(f"{'Paused' if paused else 'Resumed'} {name}.")
    if not has_run:
        terminal.note(f"berth: no scheduler has run as {name} yet; check --namespace and --installation")


def status(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    redis: Redis = None,
    installation: o.Installation = None,
    namespace: o.Namespace = None,
    shadow: Annotated[bool | None, typer.Option("--shadow", help="Ask `berth run --shadow`. Needs --redis.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show the leader, the workers, the lags and the queue's pools. Exits with 1 if no queue owner leads.

    With --redis it asks Redis. Otherwise it reads what the leader last wrote on its Lease, a few seconds ago.
    """
    settings = o.settings_from(locals())
    if settings.shadow and not settings.redis:
        raise InputError("a shadow has no Lease, so give --redis: it logs its private one's URL as it starts")
    import asyncio

    from berth_workers.queue_owner.remote import read_status

    found = asyncio.run(read_status(settings))
    if output is Format.JSON:
        members = [_as_json(member) for member in found.members]
        terminal.print_json(found.model_dump(mode="json") | {"members": members})
    elif settings.shadow:
        _print_shadow(found)
    else:
        _print_status(found)
    if not found.leader:
        raise typer.Exit(1)


def _state(member: "Member") -> str:
    return member.unready or ("working" if member.epoch else "standing by")


def _as_json(member: "Member") -> dict[str, object]:
    return {"id": member.id, "role": member.role, "state": _state(member), **member.stamp._asdict(), **member.figures}


def _print_shadow(found: "Status") -> None:
    terminal.say(f"Shadow: {found.leader}." if found.leader else "No shadow is watching.")
    for member in found.members:
        if member.unready:
            terminal.say(f"The {member.role} is not ready: {member.unready}.")
    if found.totals:
        terminal.say()
        terminal.print_table(("result", "pods"), ((name, f"{value:,}") for name, value in found.totals.items()))
        terminal.say("", "The latest disagreements:" if found.findings else "No disagreement.", *found.findings)


def _print_status(found: "Status") -> None:
    lead = f"Leader: {found.leader}, epoch {found.epoch}." if found.leader else "No queue owner leads."
    terminal.say(lead + (" Scheduling is paused." if found.paused else ""))
    if found.members:
        terminal.say()
        rows = [(each.role, each.id, each.stamp.version, _state(each)) for each in found.members]
        terminal.print_table(("role", "name", "version", "state"), rows)
    for header, figures in ((("pool", "pods"), found.pools), (("stream", "lag"), found.lags)):
        if figures:
            terminal.say()
            terminal.print_table(header, ((name, f"{value:,}") for name, value in figures.items()))
