"""The families by name. To add one, subclass `Family` in a file here and list it below."""

from ficpy._text import require_choice
from ficpy.errors import OptionError
from ficpy.models.families.binomial import Binomial, QuasiBinomial
from ficpy.models.families.continuous import Gamma, Gaussian
from ficpy.models.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from ficpy.models.families.cox import Cox
from ficpy.models.family import Family
from ficpy.models.links import LINKS

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Gaussian,
        Binomial,
        Poisson,
        Gamma,
        NegativeBinomial,
        QuasiBinomial,
        QuasiPoisson,
        Cox,
    )
}


def named_family(name: str, link: str | None = None, ties: str | None = None) -> Family:
    require_choice("family", name, FAMILIES)
    kind = FAMILIES[name]
    link = kind.links[0] if link is None else link
    require_choice(f"With family={name!r}, link", link, kind.links)
    if ties is None:
        return kind(LINKS[link])
    if kind is not Cox:
        raise OptionError(f"ties= is for family='cox', not {name!r}.")
    require_choice("ties", ties, ("efron", "breslow"))
    return Cox(LINKS[link], ties)
