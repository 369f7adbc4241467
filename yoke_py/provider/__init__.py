"""The provider contract: a request goes in, and a reply is written piece by piece."""
