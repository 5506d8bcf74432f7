#!/usr/bin/env python3
"""Fails if source files import each other, directly or through others, or if a crate builds on one that it must not.

A file imports the file that defines a name which it uses, whatever re-exports lie between them. Tests are left out.
The script reads Rust as rustfmt writes it. It does not see method calls, which name no file, and it takes an enum
variant or a variable for an import if the same file re-exports something of that name.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each crate must not build, even through another crate. Its tests may.
FORBIDDEN = {
    "kafkatable": {"rdkafka"},
    "kafkatable-checker": {"h2", "rustls", "kafkatable-machine", "kafkatable-replica"},
    "kafkatable-log": {"kafkatable"},
    "kafkatable-machine": {"tokio", "parking_lot", "h2", "rdkafka"},
    "kafkatable-protocol": {"tokio", "h2", "rustls", "rdkafka"},
    "kafkatable-simulator": {"rdkafka"},
}

VISIBILITY = r"(?:pub(?:\([^)]*\))? )?"
COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
# An item ends with its first line, or else with the bracket that is indented as far as that line.
TEST_ITEM = re.compile(r"^( *)#\[cfg\(test\)\]\n(?:\1#.*\n)*(?:.*[;,}]$|(?s:.*?)^\1[})\]]+[;,]?$)", re.MULTILINE)
INLINE_MODULE = re.compile(rf"^{VISIBILITY}mod \w+ \{{$.*?^\}}", re.MULTILINE | re.DOTALL)
CHILD = re.compile(rf"^{VISIBILITY}mod (\w+);", re.MULTILINE)
USE = re.compile(rf"^ *({VISIBILITY})use ([^;]+);", re.MULTILINE)
DEFINITION = re.compile(r"^(?:\w[\w()]* )*(?:struct|enum|trait|type|fn|const|static|mod) (\w+)", re.MULTILINE)
PATH = re.compile(r"(?<!\w)(?<!::)(?<![^.]\.)\w+(?:::\w+)*")


def expand(tree: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each name that a `use` brings in, with its path. A glob has the name `*`."""
    prefixes: list[list[str]] = [[]]
    for text, alias, mark in re.findall(r"([\w:*]*)(?: as (\w+))?\s*([{},])", tree + ","):
        path = prefixes[-1] + [part for part in text.split("::") if part]
        if mark == "{":
            prefixes.append(path)
        elif text:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


class Module:
    """A source file, and the files that it declares with `mod`."""

    def __init__(self, file: Path, parent: "Module | None" = None) -> None:
        self.file, self.parent = file, parent
        self.root: Module = parent.root if parent else self
        code = TEST_ITEM.sub("", COMMENT_OR_LITERAL.sub("", file.read_text()))
        code = INLINE_MODULE.sub(lambda body: re.sub(r"(?<!::)\bsuper::", "self::", body[0]), code)
        uses = [(bool(public), name, path) for public, tree in USE.findall(code) for name, path in expand(tree)]
        self.imports = {name: path for _, name, path in uses}
        self.globs = [path[:-1] for _, name, path in uses if name == "*"]
        children = CHILD.findall(code)
        code = CHILD.sub("", USE.sub("", code))
        self.defined = set(DEFINITION.findall(code))
        # A re-export counts only if the file's own code names it too.
        self.paths = [path for public, _, path in uses if not public]
        self.paths += [path.split("::") for path in set(PATH.findall(code))]
        folder = file.with_suffix("") if parent and file.name != "mod.rs" else file.parent
        self.children: dict[str, Module] = {}
        for name in children:
            flat = folder / f"{name}.rs"
            self.children[name] = Module(flat if flat.exists() else folder / name / "mod.rs", self)

    def definer(self, path: list[str], seen: frozenset[tuple["Module", str]] = frozenset()) -> "Module | None":
        """The file that defines what `path` names here. None for a module, a local name or a name of another crate."""
        name, *rest = path
        if (self, name) in seen:
            return None
        seen |= {(self, name)}
        module = {"crate": self.root, "super": self.parent, "self": self, **self.children}.get(name)
        if module and rest:
            return module.definer(rest, seen)
        if name in self.defined:
            return self
        if name in self.imports:
            return self.definer(self.imports[name] + rest, seen)
        return next(filter(None, (self.definer(glob + path, seen) for glob in self.globs)), None)

    def graph(self) -> dict[Path, list[Path]]:
        """For this file and each one below it, the files that it imports."""
        definers = {self.definer(path) for path in self.paths}
        graph = {self.file: sorted(module.file for module in definers if module and module is not self)}
        for child in self.children.values():
            graph |= child.graph()
        return graph


def cycles(graph: dict[Path, list[Path]]) -> Iterator[list[Path]]:
    """Yields cycles until none is left, and takes one import of each out of `graph`."""
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            graph[cycle[0]].remove(cycle[1])
            yield cycle


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments], cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def problems() -> Iterator[str]:
    for package in json.loads(cargo("metadata", "--no-deps", "--format-version=1"))["packages"]:
        for target in package["targets"]:
            if target["kind"] != ["test"]:
                for cycle in cycles(Module(Path(target["src_path"])).graph()):
                    yield "files import each other: " + " -> ".join(str(file.relative_to(ROOT)) for file in cycle)
        name = package["name"]
        if name in FORBIDDEN:
            tree = cargo("tree", "--locked", "--package", name, "--edges=normal,build", "--prefix=none")
            for other in sorted(FORBIDDEN[name] & {line.split()[0] for line in tree.splitlines()}):
                yield f"{name} must not build {other}; to see why it does, run: cargo tree -p {name} -i {other}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or 0)
