"""Files in and out. Units, frames and limits are checked here, once."""
