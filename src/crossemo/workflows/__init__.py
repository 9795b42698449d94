"""One module for each job. These are the calls that `crossemo` exports."""
