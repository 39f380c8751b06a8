// Package project has no code. Its tests hold the repository to its own rules:
// which package may import which, and that the manual agrees with the source.
package project
