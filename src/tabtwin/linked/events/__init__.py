"""What happens next, and when: a row's label and its time, drawn from all of its owner's past."""
