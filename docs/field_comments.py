"""Shows the comment at the end of a field's line as its description in the API reference."""

import griffe


class FieldComments(griffe.Extension):
    def on_attribute_instance(self, *, node, attr, agent, **_):
        if attr.docstring is None:
            rest = agent.code.splitlines()[node.end_lineno - 1].encode()[node.end_col_offset :].decode().strip()
            if comment := rest.removeprefix("# "):
                attr.docstring = griffe.Docstring(comment[0].upper() + comment[1:] + ".", parent=attr)
