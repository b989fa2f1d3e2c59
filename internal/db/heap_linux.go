package db

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

// Left to itself, glibc raises both thresholds whenever a large value is freed, to as much as 32 and 64 MiB,
// and each thread's arena then keeps that much for good. Setting them ends that. Other libcs need nothing.
static void unmap_large_values(void) {
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 512 << 10);
	mallopt(M_TRIM_THRESHOLD, 1 << 20);
#endif
}
*/
import "C"

// SQLite copies every value into the C heap, which must give the large ones back to the system.
func init() { C.unmap_large_values() }
