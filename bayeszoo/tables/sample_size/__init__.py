"""How many observations a study needs, by simulation (Schönbrodt and Wagenmakers 2018)."""
