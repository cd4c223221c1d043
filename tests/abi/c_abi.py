"""Lists what a folder of C headers declares, as the compiler lays it out."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile

Facts = Iterator[tuple[str, str]]

# Their definitions are compiled into the peer, so only their use is promised.
_SOURCE_MACROS = re.compile(r"GS_EXTERN_C_\w+|GS_EXPORT|\w+\(.*")


def _compile(include: Path, source: str, *flags: str | Path) -> str:
    command = ["cc", "-std=gnu99", "-I", include, "-x", "c", "-", *flags]
    return subprocess.run(
        command, input=source, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _value(entry: Any, attribute: str) -> Any:
    found = entry.attributes.get(f"DW_AT_{attribute}")
    return found and found.value


def _name(entry: Any) -> str:
    return str((_value(entry, "name") or b"").decode())


def _type_of(entry: Any) -> str:
    """Reads from right to left: `char const*` is a pointer to constant characters."""
    if "DW_AT_type" not in entry.attributes:
        return "void"
    kind = entry.get_DIE_from_attribute("DW_AT_type")
    match kind.tag.removeprefix("DW_TAG_"):
        case "pointer_type":
            return f"{_type_of(kind)}*"
        case "const_type":
            return f"{_type_of(kind)} const"
        case "array_type":
            sizes = (f"[{_value(axis, 'upper_bound') + 1}]" for axis in kind.iter_children())
            return _type_of(kind) + "".join(sizes)
        case "subroutine_type":
            return f"{_type_of(kind)} ({', '.join(map(_type_of, kind.iter_children()))})"
        case "base_type" | "typedef" | "structure_type":
            return _name(kind)
    raise ValueError(f"{_name(entry)}: the ABI may not use a {kind.tag}")


def _struct(entry: Any) -> Facts:
    members = list(entry.iter_children())
    if not members:
        return  # Opaque.
    if _name(members[0]) != "struct_size":
        yield f"size of {_name(entry)}", str(_value(entry, "byte_size"))
    for member in members:
        if _value(member, "bit_size"):
            raise ValueError(f"{_name(member)}: the ABI may not use a bit-field")
        offset = _value(member, "data_member_location")
        yield f"member {_name(entry)}.{_name(member)}", f"{_type_of(member)} at {offset}"


def _declarations(entry: Any) -> Facts:
    name = _name(entry)
    if entry.tag == "DW_TAG_enumeration_type":
        for each in entry.iter_children():
            if _name(each).startswith("GS_"):
                yield f"constant {_name(each)}", str(_value(each, "const_value"))
    elif entry.tag == "DW_TAG_variable":
        yield f"function {name.removeprefix('address_of_')}", _type_of(entry).removesuffix("*")
    elif entry.tag == "DW_TAG_typedef" and name.startswith("gs_"):
        yield f"type {name}", _type_of(entry)
    elif entry.tag == "DW_TAG_structure_type" and name.startswith("gs_"):
        yield from _struct(entry)


def header_facts(include: Path) -> Facts:
    """Members, sizes that are final, constants, types, functions and macros."""
    headers = sorted((include / "gearshift").glob("*.h"))
    source = "".join(f'#include "gearshift/{header.name}"\n' for header in headers)
    yield from ((f"header {header.name}", "") for header in headers)

    text = _compile(include, source, "-E", "-dD")
    for name, value in re.findall(r"^#define (GS_\w+(?:\(.*?\))?) ?(.*)", text, re.MULTILINE):
        yield f"macro {name}", "" if _SOURCE_MACROS.fullmatch(name) else value

    # A function that is only declared leaves no debugging entry, but a pointer to it does.
    for function in set(re.findall(r"\bgs_\w+(?=\()", text)):
        source += f"__typeof__({function})* address_of_{function};\n"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "headers.o")
        _compile(include, source, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", output)
        with output.open("rb") as file:
            (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
            for entry in unit.get_top_DIE().iter_children():
                yield from _declarations(entry)


def contract_facts(include: Path) -> Facts:
    """What receivers demand of each struct."""
    text = (include / "gearshift/cpp/structs.hpp").read_text()
    for name, terms in re.findall(r"^GS_CONTRACT\((\w+), ([^)]*)\)", text, re.MULTILINE):
        yield f"contract {name}", " ".join(terms.split())


def export_facts(library: Path) -> Facts:
    with library.open("rb") as file:
        symbols: Any = ELFFile(file).get_section_by_name(".dynsym")
        for symbol in symbols.iter_symbols():
            if symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS"):
                yield f"export {symbol.name}", ""
