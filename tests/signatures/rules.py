"""What bisheng refuses although it is good C++, found in clang's syntax tree.

The tree is read from the text dump, which is a tenth the size of the JSON one.
"""

import re
from dataclasses import dataclass, field

from tests.signatures.table import OVERLOADS

INTRINSICS = {overload.name for overload in OVERLOADS}
NOT_IN_SCOPE = re.compile(
    r"(get|rls)_buf|(set|wait)_\w+|pipe_barrier|get_ctrl|ffts_\w+|copy_\w+|T[A-Z0-9_]+|SYNCALL|read|write|[GS]etValue"
)
FLOAT_CASTS = ("<IntegralToFloating>", "<FloatingToIntegral>", "<FloatingCast>", "<FloatingToBoolean>")
SIMD_VF, SIMD_CALLEE = "__attribute__((preserve_all))", "__attribute__((preserve_most))"
"""What dialect.h makes of the two marks."""

NODE = re.compile(r"([ |`-]*)(\w+|<<<NULL>>>)")
TYPE = re.compile(r"'([^']*)'(?::'([^']*)')?")
NAME = re.compile(r"(?:0x\w+ '|[.>])(\w+)(?:' '| 0x\w+$)")
PLACE = re.compile(r"[< ]([^< :]+|<scratch space>):(\d+):\d")


@dataclass(slots=True)
class Node:
    kind: str
    text: str
    line: int
    children: list["Node"] = field(default_factory=list)

    @property
    def type(self):
        """Without typedefs or const."""
        match = TYPE.search(self.text)
        return (match[2] or match[1]).removeprefix("const ") if match else ""

    @property
    def name(self):
        """Of what a reference refers to."""
        match = self.kind in ("DeclRefExpr", "MemberExpr") and NAME.search(self.text)
        return match[1] if match else ""

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def parse(dump, file):
    """The top-level nodes of a dump, each node with the latest line of `file` that clang has named."""
    root = Node("", "", 0)
    path, line, in_file = [root], 0, False
    for text in dump.splitlines():
        if not (match := NODE.match(text)) or text.startswith("Dumping "):
            continue
        # A place leaves out its file if that has not changed. A node's first place is where it starts.
        first = None
        for where, number in PLACE.findall(text.partition("'")[0]):
            in_file = in_file if where == "line" else where == file
            if in_file:
                line = int(number)
                first = first or line
        depth = len(match[1]) // 2
        node = Node(match[2], text, first or line)
        path[depth].children.append(node)
        path[depth + 1 :] = [node]
    return root.children


def broken_rules(node, loops=None):
    """A line and a message for each. `loops` counts those of the vector scope, and is None outside one."""
    messages = list(_on_scalars(node, loops))
    if node.kind == "IfStmt" and any(n.name == "cce_vector_scope" for n in node.children[0].walk()):
        if loops is not None:
            messages.append("nested vector scope")
        loops = 0
    elif node.kind == "FunctionDecl" and SIMD_VF in node.text:
        loops = 0
    elif loops is not None:
        loops += node.kind == "ForStmt"
        messages += _in_scope(node, loops)
    elif node.name in INTRINSICS:
        messages.append(f"{node.name} outside a vector scope")
    found = [(node.line, message) for message in messages]
    if node.kind == "FunctionDecl" and SIMD_VF in node.text:
        found += _in_simd_function(node)
    for child in node.children:
        found += broken_rules(child, loops)
    return found


def _in_simd_function(function):
    for node in function.walk():
        if node.kind == "ParmVarDecl" and node.type.endswith("&"):
            yield node.line, "a reference is passed to a __simd_vf__ function"
        elif SIMD_CALLEE in node.text:
            continue
        elif node.kind == "CXXConstructExpr" and node.type.startswith("pto::"):
            yield node.line, f"the constructor of {node.type} is not a __simd_callee__"
        elif node.kind == "DeclRefExpr" and " Function 0x" in node.text:
            is_instruction = node.name in INTRINSICS and not node.name.startswith("vag_")
            if not (is_instruction or node.name.startswith("__builtin")):
                yield node.line, f"{node.name} is not a __simd_callee__"


def _in_scope(node, loops):
    if node.kind in ("WhileStmt", "DoStmt", "SwitchStmt", "GotoStmt"):
        yield f"{node.kind} in a vector scope"
    elif node.kind == "ForStmt":
        start, _, condition, *_ = node.children
        if [variable.type for variable in start.children] != ["unsigned short"]:
            yield "the counter of a vector loop is not a uint16_t"
        elif any(n.kind == "DeclRefExpr" and n.type != "unsigned short" for n in condition.walk()):
            yield "the bound of a vector loop is neither a uint16_t variable nor a literal"
        if loops > 5:
            yield "more than five nested vector loops"
    elif node.kind in ("ArraySubscriptExpr", "UnaryOperator"):
        if "address_space" in node.type and not node.type.endswith("*"):
            yield "scalar memory access in a vector scope"
    elif NOT_IN_SCOPE.fullmatch(node.name):
        yield f"{node.name} in a vector scope"


def _on_scalars(node, loops):
    if node.kind in ("BinaryOperator", "VarDecl", "ParmVarDecl") and node.type == "double":
        yield "double in device code"
    if "<AddressSpaceConversion>" in node.text:
        yield "a pointer is cast from one memory to another"
    if "Floating" in node.text and any(cast in node.text for cast in FLOAT_CASTS) and _varies(node):
        ends = (node.type, node.children[0].type)
        if "__fp16" in ends:
            yield "run-time scalar conversion of a bfloat16_t"
        elif any(end.startswith("unsigned") or end == "bool" for end in ends):
            yield "run-time scalar conversion between unsigned and floating point"
        elif loops:
            yield "run-time scalar float conversion in a vector loop"


def _varies(node):
    return any(n.kind == "DeclRefExpr" and not n.name.startswith("__builtin") for n in node.walk())
