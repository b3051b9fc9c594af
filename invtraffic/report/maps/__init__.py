"""The map of a result. `link_map` decides all that it shows; the page and matplotlib only paint."""
