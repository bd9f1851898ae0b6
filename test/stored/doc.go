// Package stored tests what a node makes of the directories that it starts on: those of
// earlier releases open whole, those of later ones are refused untouched, and damaged
// ones cause no panic, no invented record and no silent loss.
//
// testdata has a directory for each format level, which is never changed once it is
// written. A fixture there is an archive of some nodes' disks, and a JSON file that says
// what clients saw of them. Nodes run on disks and a network in memory, and on the clock
// of testing/synctest, which is set to when the fixture was taken.
package stored
