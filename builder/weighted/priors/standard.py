"""The components that a weighted recipe can name. A term reads (mechanism, mean, level, bend).

Most maps carry more than one mechanism: dust also spins and lies among ionised gas. What is left for the
`free_free` map is then only its departure from that, so faint sky borrows from the well-measured dust.
"""

from collections.abc import Iterable

from builder.weighted.priors.factors import Factor, SpectralPrior, Term

_FACTORS = {
    "synchrotron": Factor(
        (
            Term("synchrotron", 1, bend=0.1, pinned_hz=408e6),
            Term("steepening", level=0.3),
            Term("absorption", 0.2, 0.2),
            Term("ageing", level=0.3),
        ),
        "free",
        408e6,
    ),
    "synchrotron_tilt": Factor((Term("steepening", 0.4, 0.15, 0.15),), "traced", 408e6),
    "free_free": Factor(
        (Term("free_free", 0.3, 0.1, 0.005), Term("spinning_dust", level=0.05)), "traced", 41e9
    ),
    "spinning_dust": Factor((Term("spinning_dust", 0.15, 0.05, 0.05),), "traced", 857e9),
    "cmb": Factor((Term("cmb", 1),), "even"),
    "cold_dust": Factor(
        (
            Term("dust", 1, bend=0.3, pinned_hz=857e9),
            Term("warming", level=1),
            Term("hot_dust", 0.5, 0.5),
            Term("spinning_dust", 1, 0.5, 0.3),
            Term("free_free", 0.3, 0.3),
        ),
        "free",
        857e9,
    ),
    "warm_dust": Factor(
        (
            Term("warming", 0.7, 0.25, 0.25),
            Term("hot_dust", level=0.3),
            Term("spinning_dust", 0, 0.2, 0.05),
            Term("free_free", level=0.2),
        ),
        "traced",
        857e9,
    ),
    "hot_dust": Factor(
        (
            Term("hot_dust", 0.15, 0.05),
            Term("warming", 0, 0.3, 0.05),
            Term("spinning_dust", level=0.1),
            Term("free_free", level=0.1),
        ),
        "traced",
        3e12,
    ),
}
# The small terms leave room for the zero levels that microwave and infrared maps have by convention.
_BACKGROUND = Factor(
    (
        Term("radio_background", 1, 0.4, 0.25),
        Term("absorption", 0.1, 0.15),
        Term("infrared_background", 1, 0.3, 0.3),
        Term("free_free", level=0.03),
        Term("spinning_dust", level=0.03),
        Term("cmb", level=0.3),
        Term("warming", level=0.3),
        Term("hot_dust", 0.05, 0.1),
    ),
    "uniform",
)


def standard_prior(components: Iterable[str]) -> SpectralPrior:
    """The named components in order of frequency, and last the isotropic background."""
    chosen = {name: factor for name, factor in _FACTORS.items() if name in set(components)}
    return SpectralPrior(chosen | {"background": _BACKGROUND})
