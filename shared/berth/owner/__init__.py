"""The queue owner's state machine: messages and the time go in, instructions come out."""
