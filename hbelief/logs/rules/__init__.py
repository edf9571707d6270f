"""What a user says of a log: the rules for its columns, and the expressions in rules and filters."""
