// Package mutants shows that the simulation and the history checker find bugs. It
// puts each of a list of deliberate ones into the broker, and requires the checker's
// verdict on it. The edits exist only in the compiler's overlay for one test binary,
// so none can ship.
package mutants
