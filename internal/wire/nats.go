package wire

// EdgeInbox begins the subjects on which edges get replies. They have no business
// in the inboxes of control planes.
const EdgeInbox = "_EDGE"

// All that an edge needs to be allowed in NATS, besides replying to requests.
var (
	EdgePublishSubjects   = []string{HeartbeatsSubject, ClicksSubject, ClickGrantSubject, AbuseReportsSubject}
	EdgeSubscribeSubjects = []string{ChangesSubject, InspectSubject, EdgeInbox + ".>"}
)
