"""What an agent did in a trial, in the same form for every agent."""
