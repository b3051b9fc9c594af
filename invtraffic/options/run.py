"""Options on how work is run, which every verb takes."""

from dataclasses import dataclass

from invtraffic.options.schema import Count, File, Object, Options, Positive, Whole, option


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    out: File = option(None, "Folder to save the result in.")
    gap: Positive = option(1e-10, "Relative gap to which each equilibrium is solved.")
    seed: Whole = option(0, "Seed of all random draws.")
    threads: Count = option(1, "Threads to use. Results do not depend on it.")
    scheduler: Object = option(None, "Address of a Dask scheduler; from Python, also a client.")
    ipopt: str = option("bundled", "Which Ipopt: bundled, cyipopt, idaes, or an executable's path.")
