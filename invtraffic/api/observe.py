"""The `observe` verb."""

from typing import Any

import pandas as pd
from scipy.sparse import csr_array

from invtraffic.api.running import executor_for
from invtraffic.api.source import load_game
from invtraffic.api.verb import verb
from invtraffic.core.network import Network
from invtraffic.estimation.observe import SimulatedCounts, observe
from invtraffic.io.link_values import LINK_ALIASES, LINK_KEYS, incidence, named_links
from invtraffic.io.table import read_table
from invtraffic.options.observe import ObserveOptions


@verb("observe")
def simulate_counts(source: Any, options: ObserveOptions) -> SimulatedCounts:
    """Simulate noisy counts of the equilibrium, on the same links in every period."""
    game = load_game(source, options)
    stations = None if options.links is None else read_stations(options.links, game.network)
    with executor_for(options) as executor:
        return observe(game, stations, options, executor)


def read_stations(links: Any, network: Network) -> csr_array:
    """The distinct links and sums of links that a table or list names, in a canonical order."""
    if pd.api.types.is_list_like(links) and not isinstance(links, pd.DataFrame):
        links = pd.DataFrame({"link_id": list(links)})
    table = read_table(links, "links", (), LINK_KEYS, LINK_ALIASES)
    summed = named_links(table, network, sums=True).tolil().rows
    return incidence(sorted(set(map(tuple, summed))), network.link_count)
