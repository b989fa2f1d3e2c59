#include "_cgo_export.h"

// From sqlite3.h, which is inside the driver's module.
enum { TRACE_PROFILE = 2, STMTSTATUS_VM_STEP = 4, DBSTATUS_CACHE_WRITE = 9 };
int sqlite3_auto_extension(void (*entry)(void));
int sqlite3_trace_v2(void *db, unsigned mask, int (*callback)(unsigned, void *, void *, void *), void *context);
int sqlite3_stmt_status(void *statement, int counter, int reset);
int sqlite3_db_status(void *db, int counter, int *current, int *highest, int reset);
int sqlite3_get_autocommit(void *db);
char *sqlite3_db_filename(void *db, const char *schema);
char *sqlite3_sql(void *statement);

static int report(unsigned event, void *db, void *statement, void *duration) {
	int pages, highest;
	sqlite3_db_status(db, DBSTATUS_CACHE_WRITE, &pages, &highest, 1);
	statementEnded(sqlite3_db_filename(db, "main"), sqlite3_sql(statement),
		sqlite3_stmt_status(statement, STMTSTATUS_VM_STEP, 1), pages, !sqlite3_get_autocommit(db));
	return 0;
}

static int opened(void *db, char **error, const void *api) {
	return isMetered(sqlite3_db_filename(db, "main")) ? sqlite3_trace_v2(db, TRACE_PROFILE, report, db) : 0;
}

void trace_new_connections(void) { sqlite3_auto_extension((void (*)(void))opened); }
