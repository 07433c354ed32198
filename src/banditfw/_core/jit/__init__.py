"""All that knows numba: marks for numeric code, when it compiles, and the compiler itself."""
