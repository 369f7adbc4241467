"""The page that `yoker serve` serves."""
