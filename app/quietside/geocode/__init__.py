"""Addresses, matched on this machine against OpenStreetMap's own tags. docs/addresses.md gives the rules."""
