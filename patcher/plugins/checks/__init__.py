"""The checks of an audit. Each yields candidate findings, which the auditor filters."""
