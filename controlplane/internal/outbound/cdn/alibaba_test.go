package cdn

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The example is from Alibaba Cloud's "V3 request structure and signature". Nothing is sent.
func TestTheSignatureIsThatOfAlibabaCloudsExample(t *testing.T) {
	address, err := url.Parse(
		"https://ecs.cn-shanghai.aliyuncs.com/?ImageId=win2019_1809_x64_dtc_zh-cn_40G_alibase_20230811.vhd&RegionId=cn-shanghai",
	)
	require.NoError(t, err)
	header := signAlibaba(
		Account{KeyID: "YourAccessKeyId", Token: "YourAccessKeySecret"},
		address,
		nil,
		map[string]string{
			"x-acs-action": "RunInstances", "x-acs-version": "2014-05-26",
			"x-acs-date": "2023-10-26T10:22:32Z", "x-acs-signature-nonce": "3156853299f313e23d1673dc12e1703d",
		},
	)
	assert.Equal(
		t,
		"ACS3-HMAC-SHA256 Credential=YourAccessKeyId,SignedHeaders=host;x-acs-action;x-acs-content-sha256;"+
			"x-acs-date;x-acs-signature-nonce;x-acs-version,"+
			"Signature=06563a9e1b43f5dfe96b81484da74bceab24a1d853912eee15083a6f0f3283c0",
		header.Get("Authorization"),
	)
}
