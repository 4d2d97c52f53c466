"""The built-in components. They load through entry points and import only the contract."""
