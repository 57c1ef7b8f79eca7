"""Ground operations: site weather, treatments with their holdover clocks, and inspections."""
