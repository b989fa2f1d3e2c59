// Package footprint keeps an idle server's memory down to what is live.
package footprint
