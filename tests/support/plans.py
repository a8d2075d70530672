"""Builds by hand what the tracker and the record would find, so that no graph is needed."""

from visualizable._naming.core.scopes import Kind, Scope, fixed
from visualizable._naming.core.tracking.callees import Callee, Role
from visualizable._naming.core.tracking.calls import Call, Expression, Statement
from visualizable._naming.hindsight.renaming import allocate_names
from visualizable._naming.hindsight.tree import Tree, TreeOp
from visualizable._naming.record.recording import GraphNotes, RecordedOp
from visualizable._source.places import Place
from visualizable._source.sites import Site

PLANNER = 7


def call(name, caller=None, **facts):
    """Return a call of the function `name`, which the expression `caller` made."""
    made = Call(caller, name, hash(name))
    vars(made).update(function=name, **facts)
    return made


def expression(within, target=None, role=Role.OP, is_named=False, beside=None, turns=(), **site):
    """Return an expression of the call `within`, in a new statement or in that of `beside`."""
    made = Expression(within, Site(target, **site), Callee(role, is_named))
    place = Place("model.py", 1, within.function)
    made.statement = beside.statement if beside else Statement(place, turns)
    made.statement.expressions.append(made)
    return made


class Plan:
    """Stands for the record of one graph. Ops are added in the order in which they were made."""

    def __init__(self):
        self.notes = GraphNotes(self, PLANNER)
        self.root = fixed("")
        self.ops = []
        self.main = call(None)

    def layer(self, name, parent=None, of=None):
        """Plan the scope of a call."""
        scope = Scope(parent or self.root, name, Kind.CALL)
        if of is not None:
            of.scopes[PLANNER] = scope
        return scope

    def request(self, name, parent=None, by=None):
        """Plan a scope that keeps the name which TensorFlow asked for."""
        scope = Scope(parent or self.root, name, Kind.REQUESTED)
        if by is not None:
            self.notes.requests.append((scope, by))
        return scope

    def target(self, of, parent=None):
        """Plan the scope that is named after what an expression assigns."""
        scope = of.scopes[PLANNER] = Scope(parent or self.root, of.site.target, Kind.ASSIGNED)
        self.notes.requests.append((scope, of))
        return scope

    def op(self, live, scope=None, by=None, inputs=(), type=None):
        """Add an op and return its index. Without a scope, the op is not recorded."""
        self.ops.append(TreeOp(live, type or live, inputs))
        if scope is not None:
            self.notes.ops[live] = RecordedOp(scope, by or expression(self.main))
        return len(self.ops) - 1

    def variable(self, key, parent=None, **options):
        """Add a variable's op and return its index."""
        scope = self.request(key.rpartition("/")[2], parent)
        self.notes.variables[scope] = key
        return self.op(key, scope, type="VarHandleOp", **options)

    def receive(self, by, **ops):
        """Note which op, by its live name, each target of a statement held afterwards."""
        by.statement.received += [(name, (id(self), live)) for name, live in ops.items()]

    def tree(self):
        return Tree(self.ops, self.notes)

    def names_after(self, *rules):
        """Return each op's name after some hindsight rules have run."""
        tree = self.tree()
        for rule in rules:
            rule(tree)
        return allocate_names(tree)
