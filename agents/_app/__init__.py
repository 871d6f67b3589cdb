"""The commands, and the tables at which people play. Users run these, and import nothing."""
