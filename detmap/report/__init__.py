"""Self-contained HTML reports."""

from detmap.report.page import check_destination, write_report

__all__ = ["check_destination", "write_report"]
