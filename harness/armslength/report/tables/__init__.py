"""The tables that reports share. Each is built here once, and the formats only draw it."""
