/* `lend` and `reload`, which each request a new plan and confirm it. */
#include "daemon/api/methods.h"

static int confirm_loan(struct session *session, struct error *)
{
	session->has_changes = session->has_loan = true;
	return session_confirm(session, "lent");
}

int method_lend(struct session *session, struct error *error)
{
	if (session->has_loan)
		return confirm_loan(session, error);
	return session_wait_for_change(session, CHANGE_LEND, (struct lease){}, confirm_loan);
}

static int confirm_reload(struct session *session, struct error *)
{
	return session_confirm(session, "reloaded");
}

int method_reload(struct session *session, struct error *)
{
	return session_wait_for_change(session, CHANGE_RELOAD, (struct lease){}, confirm_reload);
}
