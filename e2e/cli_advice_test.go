package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCommandLineNamesTheFlagThatResolvesARefusalOrAFailedRow(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	_, _, api := serve(t, bed, "server", "--domain=sho.rt", "--admin-key="+bed.Secret)
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + bed.Secret}}
	sh.run("shorten", "example.com/first", "--code=taken")

	for want, args := range map[string][]string{
		"--allow-scheme":   {"shorten", "mailto:team@example.com"},
		"add --all":        {"bulk", "delete", "--yes"},
		"another --domain": {"domains", "remove", "sho.rt"},
		"--purge-url":      {"cdn", "set", "sho.rt", "--provider=varnish", "--zone=a"},
	} {
		_, stderr, _ := sh.try(args...)
		assert.Contains(t, stderr, want, args)
	}

	for file, want := range map[string]string{
		"url,link\nexample.com/a,example.com/b\n":               "--column url=A or --column url=B",
		"https://example.com/a,Ana\nhttps://example.com/b,Bo\n": "--format list or --column url=A",
		"name,phone\nAna,138\n":                                 "--column url=NAME",
		"url,expires\nexample.com/a,3/4/2031\n":                 "--date-order dmy, mdy or ymd",
		"url,title\nexample.com/a,\xb4\xba\n":                   "--encoding gb18030",
		"url,code\nexample.com/a,taken\n":                       "line 2: .*--overwrite",
		"url,password\nexample.com/a,secret\n":                  "line 2: .*--column password= --column has_password=",
		"url,short url\nexample.com/a,https://bit.ly/a\n":       "line 2: .*--domain",
	} {
		sh.input = file
		_, stderr, _ := sh.try("import", "-", "--dry-run")
		assert.Regexp(t, want, stderr, file)
	}
}
