package page

// A Report is the form for complaining of a link, with what has been typed.
type Report struct{ Link, Category, Details, Contact string }

// A Category is what a link may be reported for.
type Category struct{ Name, EN, ZH string }

// Categories returns them all.
func Categories() []Category {
	return []Category{
		{"phishing", "Phishing or fraud", "钓鱼或诈骗"},
		{"spam", "Spam", "垃圾信息"},
		{"malware", "Malware", "恶意软件"},
		{"illegal", "Illegal content", "违法内容"},
		{"other", "Something else", "其他"},
	}
}

// Categories is for the layout.
func (Report) Categories() []Category { return Categories() }
