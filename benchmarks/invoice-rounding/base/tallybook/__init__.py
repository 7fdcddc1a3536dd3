"""Invoice arithmetic."""

from .invoice import Invoice, Line
from .money import Money
from .plans import Payment, payment_plan
from .shares import split

__all__ = ["Invoice", "Line", "Money", "Payment", "payment_plan", "split"]
