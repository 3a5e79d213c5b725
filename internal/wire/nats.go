package wire

// EdgeInbox is the prefix of the subjects on which edges receive replies. It is separate so that
// edges can be denied access to the inboxes of control planes.
const EdgeInbox = "_EDGE"

// The NATS permissions that an edge needs, besides permission to reply to requests.
var (
	EdgePublishSubjects = []string{
		HeartbeatsSubject, ClicksSubject, ClickGrantSubject, AbuseReportsSubject, MissedCodesSubject,
	}
	EdgeSubscribeSubjects = []string{ChangesSubject, InspectSubject, EdgeInbox + ".>"}
)
