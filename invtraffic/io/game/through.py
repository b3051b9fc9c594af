"""Whether routes may pass through zones, where the options decide it or the files do not say."""

from dataclasses import replace

import numpy as np
import pandas as pd

from invtraffic.core.arrays import Flags
from invtraffic.core.errors import InputError
from invtraffic.core.game import Game
from invtraffic.core.network import Network
from invtraffic.io.game.reach import reachable

_KIND_COLUMNS = ("facility_type", "link_type", "link_type_name")
# Links are a kind of connector if this many are alike, and this share of them end at one zone.
_LEAST_ALIKE = 8
_SHARE_AT_ZONES = 0.9
# Modellers give connectors such a capacity, or more, to keep them from filling.
_ENDLESS_CAPACITY = 9_999
_ROUGH_GAP = 1e-4


def with_through(game: Game, choice: str | None) -> Game:
    """Apply the option `through_zones`."""
    if choice is None:
        return game
    network = game.network
    through = (choice == "allow") | (network.through & ~_zones(game))
    return replace(game, network=replace(network, through=through, through_stated=True))


def refuse_shortcuts(game: Game, name: str) -> None:
    """Refuse to guess whether traffic may cut through a zone that only connectors reach."""
    network = game.network
    if network.through_stated:
        return
    zones = _zones(game)
    named = _named_connectors(network)
    doubtful = (
        zones & _passable(network) & _only(network, named | _likely_connectors(network, zones))
    )
    if not doubtful.any() or (
        not _only(network, named)[doubtful].any() and _needed(game, doubtful)
    ):
        return
    crossed = np.flatnonzero(doubtful & _crossed(game))
    if len(crossed):
        more = f" and {len(crossed) - 1} more" * (len(crossed) > 1)
        raise InputError(
            f"{name}: Traffic would cut through the zone {network.zone_ids[crossed[0]]!r}{more}, "
            "which only connectors reach, and the files do not say whether it may. Give "
            "--through-zones forbid or --through-zones allow, or a `through` column in node.csv "
            "(in TNTP, <FIRST THRU NODE>)."
        )


def _zones(game: Game) -> Flags:
    network = game.network
    zones = np.zeros(network.node_count, dtype=bool)
    if not network.zone_ids.equals(network.node_ids):
        zones |= (network.zone_ids != "") & ~network.zone_ids.duplicated(keep=False)
    for demand in game.demands.values():
        zones[demand.origin] = zones[demand.destination] = True
    return zones


def _only(network: Network, links: Flags) -> Flags:
    """The nodes that no other link touches."""
    ends = np.concatenate([network.tail[~links], network.head[~links]])
    return np.bincount(ends, minlength=network.node_count) == 0


def _passable(network: Network) -> Flags:
    """The nodes that can be entered from one neighbour and left for another."""
    size = network.node_count
    low, high = np.full(size, size), np.full(size, -1)
    for near, far in ((network.tail, network.head), (network.head, network.tail)):
        np.minimum.at(low, near, far)
        np.maximum.at(high, near, far)
    entered, left = (np.bincount(ends, minlength=size) > 0 for ends in (network.head, network.tail))
    return entered & left & (low < high)


def _named_connectors(network: Network) -> Flags:
    named = np.zeros(network.link_count, dtype=bool)
    for column in set(_KIND_COLUMNS) & set(network.attributes):
        kinds = network.attributes[column]
        words = [k for k in kinds.unique() if "connector" in k.lower() or "centroid" in k.lower()]
        named |= kinds.isin(words).to_numpy()
    return named


def _likely_connectors(network: Network, zones: Flags) -> Flags:
    """Links that take no time, that never fill, or that are of a kind found at zones alone."""
    constant = network.latency.constant_links()
    likely = constant & (network.free_flow_time == 0)
    # Textbook networks have fixed-time roads, but no junctions that are marked as no zone.
    least = 1 if (network.zone_ids == "").any() else _LEAST_ALIKE
    if not constant.all() and (zones & _only(network, constant)).sum() >= least:
        likely = constant
    roads = network.capacity[~zones[network.tail] & ~zones[network.head]]
    if len(roads):
        likely = likely | (network.capacity >= max(_ENDLESS_CAPACITY, 2 * roads.max()))
    at_zone = zones[network.tail] != zones[network.head]
    columns = [network.attributes[c] for c in _KIND_COLUMNS if c in network.attributes]
    for kinds in (*columns, network.capacity):
        kind = pd.factorize(kinds)[0]
        sizes = np.bincount(kind)
        special = (sizes >= _LEAST_ALIKE) & (sizes < network.link_count)
        likely |= (special & (np.bincount(kind, at_zone) >= _SHARE_AT_ZONES * sizes))[kind]
    return likely


def _needed(game: Game, zones: Flags) -> bool:
    """Whether some trip has no route but through these zones, which settles the question."""
    return not all(
        reachable(game.network, ~zones, (), demand.origin, demand.destination).all()
        for demand in game.demands.values()
    )


def _crossed(game: Game) -> Flags:
    """The nodes that carry through traffic at some period's equilibrium."""
    from invtraffic.equilibrium.engine import Engine

    network = game.network
    crossed = np.zeros(network.node_count, dtype=bool)
    for demand in filter(len, game.demands.values()):
        flow = Engine(game, demand).solve(gap=_ROUGH_GAP).flow
        trips = game.pce(demand) * demand.volume
        arriving = np.bincount(network.head, flow, network.node_count)
        ending = np.bincount(demand.destination, trips, network.node_count)
        crossed |= arriving - ending > 1e-9 * trips.sum()
    return crossed
