"""What is known of soft-tissue depths, before any skull is seen."""
