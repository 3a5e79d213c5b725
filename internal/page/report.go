package page

// A ReportForm is the form for an abuse report, with the values entered so far.
type ReportForm struct{ Link, Category, Details, Contact string }

// ReportCategories returns what a link may be reported for, in the order in which the form shows it.
func ReportCategories() []string { return []string{"phishing", "spam", "malware", "illegal", "other"} }

// Categories makes [ReportCategories] available to the template.
func (ReportForm) Categories() []string { return ReportCategories() }
