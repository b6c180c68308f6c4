//! Static checks of one register allocation, with no solver.
