"""Expands a formula's tree into protected and optional terms."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from math import comb

from ficpy._text import suggestion
from ficpy.design.formulaic_calls import BUILT_IN_NAMES, inspect
from ficpy.design.syntax import MAX_TERMS, Node, Power, Product, Sum, parse
from ficpy.design.terms import Factor, Formula, Term, identity
from ficpy.errors import FormulaError, LimitError

MAX_INTERACTIONS = 5_000
MAX_DEGREE = 10
_SPECIALS = {"offset": "offset(log(t))", "strata": "strata(g)"}

TermSet = dict[Hashable, Term]


def read_formula(
    text: str, columns: Collection[str], reserved: Iterable[str] = (), context: Collection[str] = ()
) -> Formula:
    """Read `text` against the data's `columns` and the names in the user's `context`.

    A dot stands for the columns that neither `reserved` nor another summand uses.
    """
    response, right = parse(text)
    for leaf in (response, *_leaves(right)):
        if isinstance(leaf, Factor):
            _require_known_names(leaf, columns, context)
    intercept = True
    protected: TermSet = {}
    optional: TermSet = {}
    swept: list[str] = []
    for position, (sign, node) in enumerate(right.summands):
        if node in ("0", "1"):
            intercept = (node == "1") == (sign == "+")
            continue
        dot: TermSet = {}
        if "." in _leaves(node):
            others = [other for i, (_, other) in enumerate(right.summands) if i != position]
            used = {*reserved, *swept, *_names([response, *others], columns)}
            used.update(_names(filter(_special, _leaves(node)), columns))
            free = [name for name in columns if name not in used]
            dot = {name: (Factor(name),) for name in free}
            swept += free
        terms = _expand(node, dot)
        if sign == "-":
            for key in terms:
                protected.pop(key, None)
                optional.pop(key, None)
        else:
            _add(optional if isinstance(node, Sum) else protected, terms)

    offsets, strata = (_take_specials(kind, protected, optional) for kind in _SPECIALS)
    return Formula(
        response=response,
        intercept=intercept,
        protected=tuple(protected.values()),
        optional=tuple(term for key, term in optional.items() if key not in protected),
        offsets=offsets,
        strata=strata,
        swept=frozenset(swept),
    )


def variables(factor: Factor, columns: Collection[str]) -> tuple[str, ...]:
    """The data columns that `factor` reads."""
    if not factor.is_code:
        return (factor.text,)
    return tuple(name for name in inspect(factor.text).values if name in columns)


def _require_known_names(
    factor: Factor, columns: Collection[str], context: Collection[str]
) -> None:
    if factor.is_code:
        expression = inspect(factor.text)
        known = {*BUILT_IN_NAMES, *context, *_SPECIALS, "cbind", "Surv"}
        if functions := [name for name in expression.functions if name not in known]:
            raise FormulaError(
                f"The formula calls {functions[0]!r}, which ficpy does not know."
                f"{suggestion(functions[0], known)} Pass your own functions in context=."
            )
        unknown = [name for name in expression.values if name not in columns and name not in known]
    else:
        unknown = [] if factor.text in columns else [factor.text]
    if unknown:
        raise FormulaError(
            f"The data have no column {unknown[0][:200]!r}.{suggestion(unknown[0], columns)}"
            + (" Pass your own constants in context=." if factor.is_code else "")
        )


def _names(nodes: Iterable[Node], columns: Collection[str]) -> Iterator[str]:
    for node in nodes:
        for leaf in _leaves(node):
            if isinstance(leaf, Factor):
                yield from variables(leaf, columns)


def _leaves(node: Node) -> Iterator[Node]:
    if isinstance(node, Sum):
        for _, summand in node.summands:
            yield from _leaves(summand)
    elif isinstance(node, Product):
        for operand in node.operands:
            yield from _leaves(operand)
    elif isinstance(node, Power):
        yield from _leaves(node.base)
    else:
        yield node


def _term_set(terms: Iterable[Term]) -> TermSet:
    found: TermSet = {}
    for term in terms:
        found.setdefault(identity(term), term)
    return found


def _add(total: TermSet, terms: TermSet) -> TermSet:
    for key, term in terms.items():
        total.setdefault(key, term)
    if len(total) > MAX_TERMS:
        raise LimitError(f"The formula has more than {MAX_TERMS:,} terms. Use fewer columns.")
    return total


def _expand(node: Node, dot: TermSet) -> TermSet:
    if isinstance(node, Factor):
        return {identity((node,)): (node,)}
    if isinstance(node, Sum):
        total: TermSet = {}
        for sign, summand in node.summands:
            terms = _expand(summand, dot)
            if sign == "+":
                _add(total, terms)
                continue
            for key in terms:
                total.pop(key, None)
        return total
    if isinstance(node, Product):
        left = _expand(node.operands[0], dot)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            left = _join(operator, left, _expand(operand, dot))
        return left
    if isinstance(node, Power):
        base = _expand(node.base, dot)
        degree = min(node.exponent, len(base))
        _require_few_interactions(sum(comb(len(base), k) for k in range(2, degree + 1)))
        total = dict(base)
        for _ in range(degree - 1):
            _add(total, _interact(total, base))
        return total
    if node == ".":
        return dict(dot)
    raise FormulaError(
        "The intercept cannot be optional or part of a product. Write 0 or 1 outside parentheses."
    )


def _join(operator: str, left: TermSet, right: TermSet) -> TermSet:
    if operator == "in":
        operator, left, right = "/", right, left
    if operator == "/":  # Nesting: the right side within all of the left.
        whole = tuple(dict.fromkeys(factor for term in left.values() for factor in term))
        return _add(left, _join(":", _term_set([whole]), right))
    _require_few_interactions(len(left) * len(right))
    products = _interact(left, right)
    return products if operator == ":" else _add(_add(left, right), products)


def _interact(left: TermSet, right: TermSet) -> TermSet:
    products = _term_set(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
    if any(len(term) > MAX_DEGREE for term in products.values()):
        raise LimitError(f"An interaction has more than {MAX_DEGREE} parts. Use a lower order.")
    return products


def _require_few_interactions(count: int) -> None:
    if count > MAX_INTERACTIONS:
        raise LimitError(
            f"A product in the formula makes more than {MAX_INTERACTIONS:,} interactions. "
            "Use fewer, or add the products to the data as columns."
        )


def _special(node: Node) -> str | None:
    head = inspect(node.text).head if isinstance(node, Factor) and node.is_code else None
    return head if head in _SPECIALS else None


def _take_specials(kind: str, *sets: TermSet) -> tuple[Factor, ...]:
    """Remove the calls to ``offset`` or ``strata`` from `sets`, and return their arguments."""
    found: dict[str, Factor] = {}
    for terms in sets:
        for key in [key for key in terms if not isinstance(key, str)]:  # A name is never a call.
            term = terms[key]
            if any(factor.is_code and _special(factor) == kind for factor in term):
                arguments = inspect(term[0].text).arguments if len(term) == 1 else ()
                if not arguments or (kind == "offset" and len(arguments) > 1):
                    raise FormulaError(
                        f"Write {kind}(...) as a summand of its own: + {_SPECIALS[kind]}."
                    )
                found |= {code: Factor(code, is_code=True) for code in arguments}
                del terms[key]
    return tuple(found.values())
