"""Fails if Rust files or modules import each other in a cycle, or if a front end names the service's crate.

Usage: imports.py CRATE_ROOT...   (each a lib.rs or main.rs)

A path counts as an import of the file that defines its item, through any re-exports. A `mod` declaration and a
`pub use` import nothing. Test code is excluded.

Method calls cannot be resolved without types, so a type counts as importing each file that has an inherent `impl` of
it. An `impl` outside its type's file is therefore a cycle.
"""

import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

RustPath = tuple[str, ...]
Edge = tuple[str, str]

FRONT_END_ROOT = Path(__file__).resolve().parent.parent / "host/reeve/src/main.rs"

COMMENT_OR_LITERAL = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|\b[bc]?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'"""
)
TEST_ITEM = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\]")
INLINE_MODULE = re.compile(r"\bmod (\w+) (?=\{)")
FILE_MODULE = re.compile(r"\bmod (\w+);")
USE = re.compile(r"\b(pub(?:\([^)]+\))? )?use ([^;]+);")
# Excludes a field or method after one dot, but not the operand of `..`.
PATH = re.compile(r"(?<!\w)(?<!::)(?<!(?<!\.)\.)[A-Za-z_]\w*(?:::\w+)*")
DEFINITION = re.compile(r"\b(?:struct|enum|union|trait|type|fn|const(?! fn)|static(?: mut)?|macro_rules!) (\w+)")
INHERENT_IMPL = re.compile(r"^\s*impl(?:<.*?>)? ([\w:]+)(?:<(?:(?! for ).)*>)?\s+(?:\{|where\b)", re.MULTILINE)


@dataclass
class Module:
    file: Path
    definitions: set[str]
    # The paths that `use` binds to each name. Globs are under "*", and are stored without the `*`.
    bindings: dict[str, list[RustPath]]
    used_paths: set[RustPath]
    implemented_types: set[RustPath]


Crate = dict[RustPath, Module]


def parse_path(text: str) -> RustPath:
    return tuple(text.split("::"))


def find_item_end(code: str, start: int) -> int:
    """Returns the index after the `;` or `}` that ends the item at `start`."""
    depth = 0
    for index in range(start, len(code)):
        depth += (code[index] in "{[(") - (code[index] in "}])")
        if depth == 0 and code[index] in ";}":
            return index + 1
    raise ValueError(f"unterminated item: {code[start : start + 80]!r}")


def read_code(file: Path) -> str:
    """Returns the text of `file` without comments, literals and test items."""
    code = COMMENT_OR_LITERAL.sub("", file.read_text(encoding="utf-8"))
    while attribute := TEST_ITEM.search(code):
        code = code[: attribute.start()] + code[find_item_end(code, attribute.end()) :]
    return code


def find_definitions(code: str) -> set[str]:
    """Returns the names of the top-level items in `code`."""
    block_count = 1
    while block_count:
        code, block_count = re.subn(r"\{[^{}]*\}", ";", code)
    return set(DEFINITION.findall(code))


def expand_use_tree(tree: str) -> Iterator[tuple[RustPath, str]]:
    """Yields each path of a `use` declaration, with the name that it binds."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        items = (group[1] + item.strip() for item in group[2].split(",") if item.strip())
        tree = tree[: group.start()] + ",".join(items) + tree[group.end() :]
    for item in tree.split(","):
        text, _, alias = item.strip().partition(" as ")
        path = parse_path(text.removesuffix("::self"))
        yield (path[:-1] if path[-1] == "*" else path), alias or path[-1]


def parse_modules(file: Path, code: str, path: RustPath, child_directory: Path) -> Crate:
    """Returns the module at `path`, whose text is `code`, and all its descendants."""
    crate: Crate = {}
    while inline := INLINE_MODULE.search(code):
        end = find_item_end(code, inline.end())
        crate |= parse_modules(file, code[inline.end() + 1 : end - 1], (*path, inline[1]), child_directory / inline[1])
        code = code[: inline.start()] + code[end:]
    for name in FILE_MODULE.findall(code):
        child = child_directory / f"{name}.rs"
        if not child.exists():
            child = child_directory / name / "mod.rs"
        crate |= parse_modules(child, read_code(child), (*path, name), child_directory / name)

    body = FILE_MODULE.sub("", USE.sub("", code))
    module = Module(
        file=file,
        definitions=find_definitions(body),
        bindings={},
        used_paths=set(map(parse_path, PATH.findall(body))),
        implemented_types=set(map(parse_path, INHERENT_IMPL.findall(body))),
    )
    for visibility, tree in USE.findall(code):
        for target, name in expand_use_tree(tree):
            module.bindings.setdefault(name, []).append(target)
            # A trait is used without being named again.
            if not visibility:
                module.used_paths.add(target)
    return crate | {path: module}


def resolve_path(
    crate: Crate, scope: RustPath, path: RustPath, pending: frozenset[tuple[RustPath, str]] = frozenset()
) -> set[RustPath]:
    """Returns the modules that define the item at `path`, as written in `scope`.

    The set is empty for a module and for another crate's item. It can have several members under `cfg`.
    `pending` holds the bindings being resolved, because a binding can name itself, as in `use glob::glob`.
    """
    if not path:
        return set()
    name, rest = path[0], path[1:]
    child = {"crate": (), "super": scope[:-1], "self": scope}.get(name, (*scope, name))
    # A function can have the name of a module, so only a prefix is taken for the module.
    if rest and child in crate:
        return resolve_path(crate, child, rest, pending)
    module = crate[scope]
    if name in module.definitions and not (rest and name.islower()):
        return {scope}
    if (scope, name) in pending:
        return set()
    if name in module.bindings:
        candidates = [target + rest for target in module.bindings[name]]
    else:
        # Only globs of this crate can match, and trying the others would take factorial time.
        globs = module.bindings.get("*", [])
        candidates = [glob + path for glob in globs if is_local_name(crate, scope, glob[0])]
    pending |= {(scope, name)}
    return {found for candidate in candidates for found in resolve_path(crate, scope, candidate, pending)}


def is_local_name(crate: Crate, scope: RustPath, name: str) -> bool:
    return name in ("crate", "super", "self") or (*scope, name) in crate or name in crate[scope].bindings


def find_imports(crate: Crate) -> Iterator[tuple[RustPath, RustPath]]:
    """Yields pairs of an importing and an imported module."""
    for scope, module in crate.items():
        for path in module.used_paths:
            yield from ((scope, imported) for imported in resolve_path(crate, scope, path))
        for path in module.implemented_types:
            yield from ((defining, scope) for defining in resolve_path(crate, scope, path))


def find_cycles(edges: set[Edge]) -> Iterator[list[str]]:
    """Yields cycles that share no edge, until the remaining `edges` have none."""
    while True:
        sorter = graphlib.TopologicalSorter[str]()
        for importer, imported in sorted(edges):
            sorter.add(imported, importer)
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1]
            edges = edges - set(itertools.pairwise(cycle))
            yield cycle
        else:
            return


def check_cycles(root: Path) -> Iterator[str]:
    crate = parse_modules(root, read_code(root), (), root.parent)
    file_names = {path: module.file.relative_to(root.parent).as_posix() for path, module in crate.items()}
    file_edges: set[Edge] = set()
    module_edges: set[Edge] = set()
    for importer, imported in find_imports(crate):
        if file_names[importer] != file_names[imported]:
            file_edges.add((file_names[importer], file_names[imported]))
        # An import also links the two sibling modules that contain its ends.
        depth = next((index + 1 for index, (a, b) in enumerate(zip(importer, imported)) if a != b), None)
        if depth:
            module_edges.add(("::".join(importer[:depth]), "::".join(imported[:depth])))
    for kind, edges in (("file", file_edges), ("module", module_edges)):
        for cycle in find_cycles(edges):
            yield f"{root.parent}: {kind} import cycle: {' -> '.join(cycle)}"


def check_front_ends(root: Path) -> Iterator[str]:
    for file in sorted(root.parent.rglob("*.rs")):
        if file != root and re.search(r"\breeve_service\b", file.read_text(encoding="utf-8")):
            yield f"{file}: only {root.name} may name reeve_service; use reeve_api"


def check_crate(root: Path) -> Iterator[str]:
    yield from check_cycles(root)
    if root.resolve() == FRONT_END_ROOT:
        yield from check_front_ends(root)


if __name__ == "__main__":
    problems = [problem for root in sys.argv[1:] for problem in check_crate(Path(root))]
    sys.exit("\n".join(problems) or None)
